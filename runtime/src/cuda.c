/* The runtime of targets with `cuda`. Other targets get runtime.c alone, and so need no libdl. */
#include "runtime.c"

/* These use what runtime.c has defined. */
#include "cuda_copy.c"
#include "cuda_driver.c"
#include "cuda_interface.c"
#include "cuda_kernels.c"
#include "cuda_mirrors.c"
#include "cuda_pool.c"
