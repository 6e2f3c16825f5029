"""The figures of an audit: groups, gaps and their causes, proxies and the age check."""
