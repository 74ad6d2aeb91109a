from s2ut.cli.main import main

if __name__ == "__main__":
    main()
