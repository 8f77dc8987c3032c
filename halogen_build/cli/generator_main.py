"""Halide's generator command line, for hl.main() and `halogen generate`. It does without click."""

from __future__ import annotations

import getopt
import os
import sys
from collections.abc import Mapping, Sequence

from halogen_build.cli.depfile import Inputs, depfile_text
from halogen_build.cli.failures import UsageError, exits_on_failure
from halogen_build.cli.generators import (
    files_being_loaded,
    generators_in,
    require_known,
    run_generator,
    split_assignments,
)
from halogen_build.frontend.generator_file import registered_generators
from halogen_build.frontend.pipeline import load_plugin
from halogen_build.support.collector import tune_collector_for_a_command
from halogen_build.support.errors import HalideError
from halogen_build.support.target import parse_targets
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.kinds import default_paths, parse_kinds
from halogen_build.toolchain.outputs import library_files, runtime_files

USAGE = """\
Usage: python FILE.py -g NAME -o DIR [OPTIONS] target=TARGET[,TARGET...] [key=value ...]
       halogen generate [FILE.py] [--depfile PATH [--depfile-target NAME]] THE SAME

  -g NAME      The generator to run. It may be left out if there is only one.
  -o DIR       The folder to write to.
  -f FUNCTION  The function's name, which may have namespaces. Default: the generator's.
  -n BASENAME  The files' name. Default: the function's.
  -e KINDS     The files to write. Default: c_header,static_library,registration.
  -r NAME      Writes the runtime alone, for libraries built with no_runtime.
  -t SECONDS   Fails after this long. Default: 0, which is never.
  -v 0|1       Whether to print the path of each file.
  -p PLUGINS   Halide's autoscheduler plugins are accepted, and need not exist.
  --depfile PATH         Writes a Make rule that lists every module and file that was read.
  --depfile-target NAME  What that rule makes. Default: the files written.

Example: python blur.py -g blur -o out target=x86-64-linux-avx2,x86-64-linux radius=2
"""


def main(argv: Sequence[str] | None = None) -> None:
    """Builds one of the generators defined so far, as the command line says."""
    if not files_being_loaded:
        if argv is None:
            tune_collector_for_a_command()
        run_command_line(sys.argv[1:] if argv is None else argv, takes_file=False)


@exits_on_failure
def run_command_line(arguments: Sequence[str], takes_file: bool) -> None:
    try:
        long_options = ["help", "depfile=", "depfile-target="]
        pairs, words = getopt.gnu_getopt(list(arguments), "hg:o:f:n:e:r:t:v:p:d:s:", long_options)
    except getopt.GetoptError as error:
        raise UsageError(f"The {error.msg.replace(' not ', ' is not ')}.", hint=USAGE) from None
    options = dict(pairs)
    if "-h" in options or "--help" in options:
        print(USAGE, end="")
        return
    names_file = takes_file and words and ("=" not in words[0] or os.path.isfile(words[0]))
    file = words.pop(0) if names_file else None
    params = dict(split_assignments(words))
    _check(options, params, takes_file)
    if seconds := int(options.get("-t", "0")):
        _fail_after(seconds)

    depfile = options.get("--depfile")
    recording = (os.path.abspath(depfile), Inputs()) if depfile else None
    files = _make_files(file, options, params)
    outputs = list(files)
    if recording:
        path, inputs = recording
        targets = [options["--depfile-target"]] if "--depfile-target" in options else outputs
        files[path] = depfile_text(targets, inputs.dependencies(path))
    write_files(files)
    if seconds:
        _fail_after(0)
    if options.get("-v", "0") != "0":
        print(*(f"Wrote {path}" for path in outputs), sep="\n")


def _check(options: Mapping[str, str], params: Mapping[str, str], takes_file: bool) -> None:
    if "-o" not in options:
        raise UsageError("-o DIR is missing.", hint=USAGE)
    if "target" not in params:
        raise UsageError("target=TARGET is missing.", hint="For this machine, add target=host.")
    if "-s" in options:
        raise UsageError("-s is not an option.", hint=f"Add autoscheduler={options['-s']}.")
    if options.get("-d", "0") != "0":
        raise HalideError("Halogen does not build modules for gradient descent (-d 1).")
    if not (seconds := options.get("-t", "0")).isdecimal() or len(seconds) > 9:
        raise UsageError(f'-t takes a whole number of seconds, not "{seconds}".')
    for plugin in filter(None, options.get("-p", "").split(",")):
        load_plugin(plugin)
    if "--depfile" in options and not takes_file:
        raise HalideError(
            "hl.main() runs too late to see every file that the generator reads.",
            hint="For a depfile, run `halogen generate FILE.py` with the same arguments.",
        )


def _fail_after(seconds: int) -> None:
    import signal

    def fail(*_: object) -> None:
        raise HalideError(f"The build took more than the {seconds} s that -t allows.")

    if not hasattr(signal, "alarm"):
        raise HalideError("-t needs a timer that this system lacks.", hint="Leave it out.")
    signal.signal(signal.SIGALRM, fail)
    signal.alarm(seconds)


def _make_files(
    file: str | None, options: Mapping[str, str], params: dict[str, str]
) -> dict[str, bytes]:
    folder = os.path.abspath(options["-o"])  # The generator may change the working folder.
    kinds = parse_kinds(options.get("-e") or "c_header,static_library,registration")
    target_list = params.pop("target")
    targets = parse_targets(target_list)
    files = {}
    if "-r" in options:
        paths = default_paths(os.path.join(folder, options["-r"]), kinds, targets[0])
        files = runtime_files(targets, paths)
        if "-g" not in options:
            return files
    generators = generators_in(file) if file else registered_generators()
    if "-g" not in options and len(generators) != 1:
        raise HalideError(
            f"Choose a generator with -g: {', '.join(generators) or 'none is defined'}."
        )
    name = options.get("-g") or next(iter(generators))
    require_known(name, generators)
    function = options.get("-f") or name
    base = os.path.join(folder, options.get("-n") or function.rpartition("::")[2])
    variants = run_generator(generators[name], target_list, params, function)
    return files | library_files(variants, default_paths(base, kinds, targets[0])).contents


if __name__ == "__main__":  # What CMake runs: `halogen generate`, without the time to import click.
    tune_collector_for_a_command()
    run_command_line(sys.argv[1:], takes_file=True)
