"""One module per engine, each with a `PROFILE`. A name with a leading underscore is a helper."""
