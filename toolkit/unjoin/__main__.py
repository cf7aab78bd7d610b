from unjoin.cli import main

main()
