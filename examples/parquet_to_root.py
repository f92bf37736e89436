"""From a Parquet file of hits with truth to an efficiency plot and a ROOT file of tracks.

Usage: python parquet_to_root.py HITS.parquet DETECTOR BZ
The file has event, x, y, z in cm, and each hit's particle: particle_id, px, py, pz, charge.
"""

import sys

import sagitta

path, detector, bz = sys.argv[1:]
events = sagitta.read_events(path, detector=detector, bz=float(bz))
tracks = sagitta.reconstruct(events)
tracks.to_root("tracks.root")

score = sagitta.evaluate(events, tracks)
score.page.save("efficiency.html")
print(f"{tracks}: {score['primary']['efficiency']:.1%} of the primary particles were found")
