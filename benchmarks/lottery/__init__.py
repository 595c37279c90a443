"""Speed on cases that no one chose: each draws its call, size, types and layout from a seed."""
