from whytree.service.registry.archive import archive_table

audits = archive_table("audits")
