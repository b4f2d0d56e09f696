from fragpack.cli import main

main()
