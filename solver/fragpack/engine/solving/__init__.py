"""What runs a solve: compiling, the incumbent and its deadline, the methods, and the plan."""
