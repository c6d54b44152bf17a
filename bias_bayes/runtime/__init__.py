"""How work runs: compiling and its cache, processes, threads, hardware and progress bars."""
