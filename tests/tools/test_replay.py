import json

import pytest

from tools.replay.compare import differences

IR = """@a = external global i32
define void @step(i32 %x, i32 %y) {
entry:
  %d = sub i32 %x, %y
  call void @llvm.aie2.release(i32 %d, i32 1)
  br label %entry
}"""


def record(folder, ir=IR, pdi=b"pdi", stream=b"stream", cycles=100):
    (folder / "kernel").mkdir(parents=True)
    (folder / "kernel/core_0_2.ll").write_text(ir)
    (folder / "kernel/design.pdi").write_bytes(pdi)
    (folder / "kernel/insts.bin").write_bytes(stream)
    (folder / "cycles.json").write_text(json.dumps({"cycles": cycles}))
    return folder


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"ir": IR.replace("step", "body").replace("%d", "%e").replace("entry", "top")}, []),
        ({"cycles": 99}, []),
        ({"cycles": 101}, ["cycles grew from 100 to 101"]),
        ({"ir": IR.replace("sub i32 %x, %y", "sub i32 %y, %x")}, ["core IR"]),
        ({"ir": IR.replace("release", "acquire")}, ["core IR"]),
        ({"pdi": b"other", "stream": b"other"}, ["PDIs", "instruction streams"]),
    ],
)
def test_only_what_reaches_the_device_is_a_difference(tmp_path, change, found):
    assert differences(record(tmp_path / "old"), record(tmp_path / "new", **change)) == found
