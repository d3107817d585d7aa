"""One module a command or command group; each holds a Typer `app` that the main program picks up."""
