"""The rows that a fit sums over: streamed from the engine, or summed inside it."""
