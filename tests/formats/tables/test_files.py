"""However a table was saved, it reads as the clean file does."""

from datetime import datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest

from fragpack.formats.tables import import_tables
from fragpack.model import InputError, InputWarning, Instance
from fragpack.model.units import STANDARD

MACHINES = "name,cpus,memory,gpus,gpu_type\nn1,64,256Gi,2,A100\nn2,7.5,0.5Ti,0,\n"
JOBS = "name,cpus,memory,gpus,gpu_type\nhalf,2.5,1.5Gi,0.5,A100\nwhole,8,512Mi,2,\n"
EXPECTED = Instance(
    units=STANDARD,
    machines=[
        {
            "id": "n1",
            "cpu_units": 64000,
            "memory_units": 262144,
            "gpu_slots": [1000, 1000],
            "gpu_type": "A100",
        },
        {"id": "n2", "cpu_units": 7500, "memory_units": 524288},
    ],
    jobs=[
        {
            "id": "half",
            "cpu_units": 2500,
            "memory_units": 1536,
            "gpu_units": 500,
            "gpu_type": "A100",
        },
        {"id": "whole", "cpu_units": 8000, "memory_units": 512, "gpu_units": 1000, "gpu_count": 2},
    ],
)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(machines=MACHINES, jobs=JOBS, **options):
    for name, content in (("m.csv", machines), ("j.csv", jobs)):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return import_tables("m.csv", "j.csv", **options)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "clean": str,
    "German": lambda text: text.replace(",", ";").replace(".", ","),
    "UTF-16 tabs": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "titles": lambda text: "sep=,\nName\nCluster; racks, hosts; 2026\n,,,,\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n , ,,,\n"),
    "spaces": each_line(lambda line: ",".join(f' "{cell}\xa0" ' for cell in line.split(","))),
    "index": each_line(lambda line: ("," if line.startswith("name") else "0,") + line),
    "ragged": each_line(lambda line: line.rstrip(",")),
    "padded": each_line(lambda line: line + ",,"),
    "repeated header": lambda text: text + text.splitlines()[0],
    "other headers": lambda text: text.replace(
        "name,cpus,memory,gpus,gpu_type", "NAME,vCPUs,RAM,# of GPUs,GPU Model"
    ),
    "spelt-out units": lambda text: text.replace("Gi", " gib").replace("Mi", " MIB"),
}


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_saved_another_way(change):
    assert read(change(MACHINES), change(JOBS)) == EXPECTED


@pytest.mark.parametrize("last", ["Total,10.5,2Gi,2.5,", "Exported on Monday", "# a, comment"])
def test_totals_and_notes_are_skipped_with_a_warning(last):
    with pytest.warns(InputWarning, match="j.csv: line 4: skipped"):
        assert read(jobs=f"{JOBS}{last}\n") == EXPECTED


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        (JOBS + "a,0,5,1Gi,1,A100\n", "j.csv: line 4: 6 cells under 5 columns"),
        (JOBS + '"a,1,1Gi,1,\nb,1,1Gi,1,\n', "j.csv: line 4: a quote is out of place"),
        (JOBS + "a,1", "j.csv: line 4: the row stops short"),
        (JOBS + "a\n", "j.csv: line 4: holds only 'a'"),
        (JOBS + "a,#REF!,1Gi,1,\n", "j.csv: line 4, column 'cpus': holds the spreadsheet error"),
        (JOBS + "half,1,1Gi,1,\n", "j.csv: line 4, column 'name': duplicate id 'half'"),
        ("a,1,1Gi\n", "j.csv: no header with a known column"),
        ("", "j.csv: the file is empty"),
        (b"\xd0\xcf\x11\xe0", "j.csv: an old or encrypted Excel file"),
        (b"PK\x03\x04", "j.csv: not an xlsx workbook"),
    ],
)
def test_damaged_tables_are_refused(jobs, message):
    with pytest.raises(InputError) as error:
        read(jobs=jobs)
    assert str(error.value).startswith(message)


@pytest.mark.parametrize(
    ("rows", "options", "cpu_units"),
    [
        ("a;1,250\nb;0,5", {}, 1250),
        ("a;1.250\nb;0,5", {}, 1_250_000),
        ("a;1.250\nb;0.5", {}, 1250),
        ("a;1,250", {"decimal": ","}, 1250),
        ("a;1,250", {"decimal": "."}, 1_250_000),
        ("a;1.250m", {}, 1250),
        ("a;1 250,5", {}, 1_250_500),
    ],
)
def test_a_table_settles_its_own_decimal_mark(rows, options, cpu_units):
    assert read(jobs=f"name;cpus\n{rows}\n", **options).jobs[0].cpu_units == cpu_units


@pytest.mark.parametrize("number", ["1,250", "1.250"])
def test_an_unsettled_decimal_mark_is_named(number):
    with pytest.raises(InputError, match=r"line 2, column 'cpus': .* may be 1\.25 or 1250"):
        read(jobs=f"name;cpus\na;{number}\n")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in (
            [line.split(",") for line in rows.splitlines()] if isinstance(rows, str) else rows
        ):
            sheet.append(row)
    return book


def test_a_workbook_with_a_sheet_of_each_kind():
    workbook(Notes="Ask before use", Jobs=JOBS, Nodes="Our cluster\n\n" + MACHINES).save("b.xlsx")
    assert import_tables("b.xlsx") == import_tables("b.xlsx", "b.xlsx") == EXPECTED


def test_sheets_with_other_names_must_be_chosen():
    workbook(East=MACHINES, Monday=JOBS).save("b.xlsx")
    assert import_tables("b.xlsx:east", "b.xlsx:Monday") == EXPECTED
    with pytest.raises(InputError, match=r"say which sheet .* 'East', 'Monday'"):
        import_tables("b.xlsx", "b.xlsx")
    with pytest.raises(InputError, match=r"as b\.xlsx:SHEET; it has .*'East', 'Monday'"):
        import_tables("b.xlsx")


def test_jobs_given_as_machines_are_noticed():
    Path("j.csv").write_text("job,cpus,memory,gpus\ntrain,8,32Gi,2\n")
    Path("m.csv").write_text(MACHINES)
    import_tables("m.csv", "j.csv")
    with pytest.raises(InputWarning, match=r"j\.csv: read as machines, but its columns look like"):
        import_tables("j.csv", "m.csv")


def test_typed_and_merged_cells():
    header = ["name", "cpus", "gpu_type", "gpus", "arrival", "duration"]
    first = [7, 0.1 + 0.2, "A100", 1, datetime(1970, 1, 2), timedelta(hours=30)]
    book = workbook(Machines=MACHINES, Jobs=[header, first, [8, 1, None, 1]])
    book["Jobs"].merge_cells("C2:C3")
    book.save("b.xlsx")
    job, other = import_tables("b.xlsx").jobs
    assert (job.id, job.cpu_units, job.arrival, job.duration) == ("7", 300, 86400, 108000)
    assert other.gpu_type == "A100"


def test_a_formula_without_a_result_is_not_a_blank():
    workbook(Machines=MACHINES, Jobs=[["name", "gpus"], ["a", "=1+1"]]).save("b.xlsx")
    with pytest.raises(InputError, match=r"b\.xlsx:Jobs: row 2, column 'gpus': a formula"):
        import_tables("b.xlsx")


def test_features_that_are_not_read_give_no_warning():
    """Excel writes such an extension for a drop-down list, and some programs write no styles."""
    workbook(Machines=MACHINES, Jobs=JOBS).save("plain.xlsx")
    extension = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    with ZipFile("plain.xlsx") as plain, ZipFile("b.xlsx", "w") as book:
        for name in plain.namelist():
            content = plain.read(name).replace(b"</worksheet>", extension)
            book.writestr(name, b"<styleSheet/>" if name == "xl/styles.xml" else content)
    assert import_tables("b.xlsx") == EXPECTED
