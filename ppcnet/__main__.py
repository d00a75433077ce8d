from ppcnet.cli.main import main

main()
