"""What start-up loads. Each check needs a process of its own."""

import subprocess
import sys

import numpy as np

import morphlab as ml

HEAVY = {
    *("matplotlib", "k3d", "IPython", "ipywidgets", "anywidget", "papermill", "dask", "distributed"),
    *("pydicom", "SimpleITK", "skimage", "trimesh"),
}


def loaded_by(code):
    program = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1].split())


def test_the_import_and_the_help_load_no_numeric_library():
    modules = loaded_by("import morphlab.cli\nmorphlab.cli.app(['segment', '--help'], standalone_mode=False)")
    assert "morphlab" in modules
    assert not modules & (HEAVY | {"numpy"})


def test_a_plain_segment_loads_no_plotting_widget_dask_or_dicom_library():
    modules = loaded_by(
        "import numpy as np, morphlab as ml\n"
        "image = 1.0 * (np.hypot(*np.indices((64, 64)) - 32) < 15)\n"
        "assert ml.segment(image, ml.Point((30, 30))).mask.values[32, 32]"
    )
    assert not modules & HEAVY


def test_the_command_adds_only_the_files_reader(tmp_path):
    scan, mask = tmp_path / "scan.nii.gz", tmp_path / "mask.nii.gz"
    ml.write(ml.as_image(1.0 * (np.hypot(*np.indices((64, 64)) - 32) < 15)), scan)
    words = ["segment", str(scan), "--seed", "30,30", "-o", str(mask)]
    modules = loaded_by(f"import morphlab.cli\nmorphlab.cli.app({words}, standalone_mode=False)")
    assert mask.exists()
    assert modules & HEAVY <= {"pydicom"}  # nibabel imports it


def test_every_public_name_loads():
    assert all(getattr(ml, name) is not None for name in ml.__all__)
