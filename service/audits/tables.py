from whytree.service.audits.archive import archive_table

audits = archive_table("audits")
