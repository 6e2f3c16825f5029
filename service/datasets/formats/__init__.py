"""From an uploaded file of any format to stored cells. Nothing here decides what a column means."""
