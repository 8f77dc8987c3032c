"""`python -m halogen_build` is the halogen command."""

from halogen_build.cli.main import main

main()
