"""The freedom inside a tile: producers fused, rows jammed, and values kept between vectors."""
