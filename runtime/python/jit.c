/* The JIT's way into pipelines. One wheel serves every host and is built without Python's headers,
 * so the part of the stable ABI that halogen_python_call.h uses is declared here. */
#include <stdarg.h>
#include <stddef.h>

#include "HalideRuntime.h"

typedef ptrdiff_t Py_ssize_t;
typedef struct PyObject PyObject;
typedef struct PyTypeObject PyTypeObject;
typedef struct PyThreadState PyThreadState;
typedef int PyGILState_STATE;
typedef PyObject *(*PyCFunction)(PyObject *, PyObject *);

typedef struct {
    const char *ml_name;
    PyCFunction ml_meth;
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

enum { METH_KEYWORDS = 0x2, METH_FASTCALL = 0x80, PyBUF_RECORDS_RO = 0x1c };

void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
int Py_IsInitialized(void);
PyObject *Py_BuildValue(const char *, ...);
void PyBuffer_Release(Py_buffer *);
char *PyByteArray_AsString(PyObject *);
PyObject *PyByteArray_FromStringAndSize(const char *, Py_ssize_t);
PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *);
int PyDict_DelItem(PyObject *, PyObject *);
PyObject *PyDict_GetItem(PyObject *, PyObject *);
PyObject *PyDict_New(void);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
Py_ssize_t PyDict_Size(PyObject *);
void PyErr_Clear(void);
PyObject *PyErr_Format(PyObject *, const char *, ...);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Occurred(void);
void PyErr_SetObject(PyObject *, PyObject *);
void PyEval_RestoreThread(PyThreadState *);
PyThreadState *PyEval_SaveThread(void);
double PyFloat_AsDouble(PyObject *);
PyGILState_STATE PyGILState_Ensure(void);
PyThreadState *PyGILState_GetThisThreadState(void);
void PyGILState_Release(PyGILState_STATE);
long long PyLong_AsLongLong(PyObject *);
unsigned long long PyLong_AsUnsignedLongLong(PyObject *);
void *PyLong_AsVoidPtr(PyObject *);
PyObject *PyLong_FromLongLong(long long);
PyObject *PyLong_FromVoidPtr(void *);
void PyMem_Free(void *);
void *PyMem_Malloc(size_t);
PyObject *PyNumber_Index(PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
int PyObject_GetBuffer(PyObject *, Py_buffer *, int);
int PyObject_HasAttrString(PyObject *, const char *);
int PyObject_SetAttr(PyObject *, PyObject *, PyObject *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_Type(PyObject *);
void PySys_FormatStdout(const char *, ...);
PyObject *PyTuple_GetItem(PyObject *, Py_ssize_t);
Py_ssize_t PyTuple_Size(PyObject *);
int PyType_IsSubtype(PyTypeObject *, PyTypeObject *);
const char *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *);
PyObject *PyUnicode_DecodeUTF8(const char *, Py_ssize_t, const char *);
PyObject *PyUnicode_FromFormat(const char *, ...);
PyObject *PyUnicode_FromFormatV(const char *, va_list);
PyObject *PyUnicode_InternFromString(const char *);

#include "halogen_python_call.h"

static PyMethodDef method;

static int start_once(void) {
    if (method.ml_name) return 0;
    if (halogen_python_start() != 0) return -1;
    halogen_define_method(&method, "pipeline");
    return 0;
}

/* A Python function that calls a pipeline. `self` is as halogen_binding describes. */
PyObject *halogen_jit_function(PyObject *self) {
    return start_once() ? NULL : PyCFunction_NewEx(&method, self, NULL);
}

/* Takes the error that the runtime reported on this thread outside any pipeline, or gives None. */
PyObject *halogen_jit_message(void) {
    PyObject *message = NULL;
    if (start_once()) return NULL;
    halogen_take_message(PyGILState_GetThisThreadState(), &message);
    return message ? message : Py_BuildValue("");
}
