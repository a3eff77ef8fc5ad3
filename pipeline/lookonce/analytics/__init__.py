"""Turns detections over time into tracks and events, and chooses the frames that need the network.

`analyzer` is the entry point. The modules share these terms:

    result      the detections of one frame that the network has examined
    sparse      said of a result that comes over a second after the one before it
    weak        said of a detection that scores under the threshold; it can continue a track, but not start one
    track       one object followed over time; it is confirmed, and gets an id, once there is enough evidence for it
    missed      said of a track whose object the last result lacked
    size        of a box: the square root of its area, which is the unit of most distances
    settled     said of an object that has been still for 4 s, such as a parked car; it lasts while its pixels show it
    patch       a small grid of grey levels over a box, by which a still object is recognised without the network
    bystander   an object that is detected but not tracked, as one of a class that `--classes` leaves out
    visit       one object's stay in one zone
"""
