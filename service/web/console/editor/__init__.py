"""The screen on which a version is edited by hand: its pending steps, their preview, and its forms."""
