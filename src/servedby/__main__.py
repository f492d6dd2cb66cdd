from servedby.cli import main

main()
