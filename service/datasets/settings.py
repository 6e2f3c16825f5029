from pydantic import BaseModel, Field


class DatasetSettings(BaseModel):
    max_upload_bytes: int = Field(16 * 2**30, ge=1, description="The most bytes in an upload, packed or unpacked.")
    max_workbook_bytes: int = Field(2**30, ge=1, description="The most bytes in a workbook, unpacked.")
    max_dataset_rows: int = Field(100_000_000, ge=1, description="The most rows in a data set.")
    max_dataset_columns: int = Field(5000, ge=1, description="The most columns in a data set.")
    max_cell_length: int = Field(100_000, ge=1, description="The most characters in one cell.")
    max_categories: int = Field(50_000, ge=2, description="The most categories in a column that a model uses.")
    file_memory_bytes: int = Field(3 * 2**30, ge=2**28, description="The memory for parsing or querying one file.")
    concurrent_uploads: int = Field(2, ge=1, description="How many files one process reads at once; others wait.")
