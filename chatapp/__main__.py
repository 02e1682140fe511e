from chatapp.cli.main import main

main()
