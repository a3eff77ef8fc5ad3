"""Lists the classes of the data sets that the published weights were trained on, in their order."""

from lookonce_engines.core.text.spelling import RESPELLED


def _names(text: str) -> tuple[str, ...]:
    return tuple(word.replace("_", " ") for word in text.split())


VOC = _names("""
    aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person pottedplant sheep
    sofa train tvmonitor
""")
COCO = _names("""
    person bicycle car motorbike aeroplane bus train truck boat traffic_light fire_hydrant stop_sign parking_meter bench
    bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase frisbee skis
    snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket bottle wine_glass cup fork
    knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair sofa pottedplant bed
    diningtable toilet tvmonitor laptop mouse remote keyboard cell_phone microwave oven toaster sink refrigerator book
    clock vase scissors teddy_bear hair_drier toothbrush
""")
IMAGENET = tuple(map(str, range(1000)))  # Darknet has its own order; its list goes in --names
NINE_K = tuple(map(str, range(9418)))  # their names are downloaded with the tree
COCO_AS_PUBLISHED = tuple(RESPELLED.get(name, name) for name in COCO)
# COCO's annotations number its 80 classes from 1 to 90. DETR and RF-DETR keep those ids, and so have these gaps.
_UNUSED_COCO_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_IDS = tuple(number for number in range(91) if number not in _UNUSED_COCO_IDS)
_NAME_OF_ID = dict(zip(COCO_IDS, COCO_AS_PUBLISHED, strict=True))
COCO_BY_ID = tuple(_NAME_OF_ID.get(number, str(number)) for number in range(91))
