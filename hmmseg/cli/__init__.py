"""The command line: one thin module a command. Only this package prints or exits."""
