"""What long work asks of the machine: threads, machine code, memory, and a place to report progress."""
