"""Image datasets: users' folders, the offline digits, and ten public sets."""
