"""What an export does for pictures: decoding them, finding copies by pixels, and writing their formats."""
