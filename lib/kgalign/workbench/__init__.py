"""For trying an idea of your own: `comparison` sets methods side by side, and `tuning` searches their settings."""
