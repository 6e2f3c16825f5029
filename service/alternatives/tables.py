from whytree.service.audits.archive import archive_table

searches = archive_table("searches")
