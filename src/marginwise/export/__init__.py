"""A model's formula as SQL, a Python module, a workbook or an ONNX graph. It needs neither Numba nor scikit-learn."""

from marginwise.export.excel_workbook import to_excel
from marginwise.export.onnx_file import to_onnx
from marginwise.export.python_module import to_python
from marginwise.export.sql_query import to_sql

__all__ = ["to_excel", "to_onnx", "to_python", "to_sql"]
