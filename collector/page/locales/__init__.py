"""Read dates, numbers and money as pages write them. The names, signs and separators are Babel's."""
