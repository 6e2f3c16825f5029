from whytree.service.registry.archive import archive_table

searches = archive_table("searches")
