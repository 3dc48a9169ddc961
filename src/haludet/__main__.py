from haludet.cli.main import main

main()
