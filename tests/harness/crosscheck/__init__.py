"""A second implementation of why, which shares no code and no data with the first."""
