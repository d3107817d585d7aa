"""Model folders, the runtime, tiling, decoders and executors."""
