"""One module per subcommand, or pair of them. Each has `register(subparsers)`."""
