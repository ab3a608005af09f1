from cranesched.cli.app import main

main()
