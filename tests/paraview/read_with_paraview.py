"""For ParaView's Python: prints, as JSON, what its readers make of each index that is named."""

import json
import sys

from paraview import simple


def array_of(arrays, name):
    """An ensemble's is that of its second combination."""
    return arrays.GetArray(name if arrays.HasArray(name) else f"{name}.2")


def frames_of(reader):
    reader.UpdatePipelineInformation()
    for time in list(reader.TimestepValues):
        reader.UpdatePipeline(time)
        # servermanager.Fetch garbles the coordinates of a rectilinear grid.
        data = reader.GetClientSideObject().GetOutputDataObject(0)
        if data.IsA("vtkCompositeDataSet"):
            leaves = data.NewIterator()
            leaves.InitTraversal()
            data = leaves.GetCurrentDataObject()
        count, arrays = data.GetNumberOfPoints(), data.GetPointData()
        yield {"time": time, "points": [data.GetPoint(i) for i in range(count)]} | {
            name: [array_of(arrays, name).GetValue(i) for i in range(count)]
            for name in ("ramp", "clock")
        }


def readers_of(index):
    if index.endswith(".pvd"):
        return {"pvd": simple.PVDReader(FileName=index)}
    return {
        "xdmf": simple.XDMFReader(FileNames=[index]),
        "xdmf3 S": simple.Xdmf3ReaderS(FileName=[index]),
        "xdmf3 T": simple.Xdmf3ReaderT(FileName=[index]),
    }


print(
    json.dumps(
        {
            f"{index} by {name}": list(frames_of(reader))
            for index in sys.argv[1:]
            for name, reader in readers_of(index).items()
        }
    )
)
