# Pascal VOC's 20 classes as a hierarchy.
person:
animal:
  - bird
  - pet: [cat, dog]
  - livestock: [cow, horse, sheep]
vehicle:
  - aeroplane
  - boat
  - train
  - two-wheeler: [bicycle, motorbike]
  - four-wheeler: [bus, car]
household:
  - bottle
  - pottedplant
  - tvmonitor
  - furniture: [chair, diningtable, sofa]
