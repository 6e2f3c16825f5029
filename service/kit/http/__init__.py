"""What routes share: shapes of requests, paging, bodies, downloads and the hand-over of heavy work."""
