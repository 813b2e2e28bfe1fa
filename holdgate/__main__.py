from holdgate.cli import main

main(prog_name="holdgate")
