from whytree.service.app.cli import main

if __name__ == "__main__":
    # So that `--processes` start their children from this file. Otherwise the console's drawing processes end up
    # with no `__main__` module, and DuckDB cannot be imported without one.
    globals()["__spec__"] = None
    main()
