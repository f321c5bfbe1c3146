from ascdsl.cli import main

main(prog_name="ascdsl")
