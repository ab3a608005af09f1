"""Seeded random storage, and pods that use it."""

import random

from testkit import builders as b
from testkit import volumes as v

ZONES = ("z1", "z2", "z3")
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
EBS, GCE, MEASURED = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "measured.example.com"
CLASSES = [
    v.LOCAL,
    v.storage_class("standard"),
    v.storage_class("zonal", zones=ZONES[:2]),
    v.storage_class("measured", MEASURED, zones=ZONES[1:]),
    v.storage_class("old", "kubernetes.io/aws-ebs"),
    v.storage_class("immediate", waits=False),
]


class RandomStorage:
    def __init__(self, seed, *, node_count=12, claim_count=150):
        self.random = random.Random(seed)
        self.node_names = [f"node-{index}" for index in range(node_count)]
        self.claim_names = [f"claim-{index}" for index in range(claim_count)]

    def chance(self, probability):
        return self.random.random() < probability

    def node(self, name):
        keys = self.random.choice([[b.ZONE], [b.ZONE], [b.ZONE], [b.ZONE, BETA_ZONE], [BETA_ZONE], []])
        labels = dict.fromkeys(keys, self.random.choice(ZONES)) | ({REGION: "r"} if self.chance(0.4) else {})
        return b.node(name, labels=labels)

    def csi_node(self, name):
        def limit():
            return self.random.choice([None, 0, 1, 2, 4, 8, 12])

        return v.csi_node(name, limit(), **{EBS: limit(), GCE: limit(), MEASURED: limit()})

    def capacity(self, name):
        where = [{b.HOST: self.random.choice(self.node_names)}] * 3 + [
            {b.ZONE: self.random.choice(ZONES)},
            None,
        ]
        largest = {"maximumVolumeSize": self._size(5)} if self.chance(0.4) else {}
        return v.capacity(name, self._size(8), self.random.choice(where), of="measured", **largest)

    def attachment(self, name):
        volume = f"pv-{self.random.choice(self.claim_names)}"
        return v.attachment(volume, self.random.choice(self.node_names), name)

    def static_volume(self, name):
        fields = self._placement() | self._traits()
        if "on" in fields:  # Only a CSI volume can have one.
            fields.pop("volumeAttributesClassName", None)
        if self.chance(0.1):
            fields["claimRef"] = v.ref(self.random.choice(self.claim_names))
        # No two are the same size, since kube-scheduler breaks such ties at random.
        size = str((self.random.randint(1, 9) << 30) + self.random.randrange(1 << 29))
        return v.volume(
            name,
            size,
            of=self.random.choice(["local", "local", "local", "zonal", "measured"]),
            phase="Available" if self.chance(0.9) else "Released",
            metadata={"labels": {"tier": self.random.choice("ab")}},
            **fields,
        )

    def claim(self, name):
        """With its volume, if it has one."""
        if self.chance(0.45):
            return self._bound(name)
        fields = self._traits()
        if self.chance(0.2):
            operator = self.random.choice(["In", "NotIn"])
            fields["selector"] = {"matchExpressions": [b.expression("tier", operator, "a")]}
        if self.chance(0.1):
            fields["annotations"] = {v.SELECTED_NODE: self.random.choice(self.node_names)}
        if self.chance(0.03):
            fields["volumeName"] = "static-0"
        names = ["local"] * 9 + ["measured"] * 5 + ["standard", "zonal", "old"] * 2 + ["immediate", "unknown"]
        return [v.claim(name, self._size(8), of=self.random.choice(names), **fields)]

    def pod(self, name, **fields):
        claims = self.random.sample(self.claim_names, self.random.choice([0, 1, 1, 1, 2, 2, 3]))
        volumes = v.mounts(*claims, *["absent"] * self.chance(0.02))
        if not claims or self.chance(0.1):
            volumes.append({"name": "inline", **self._inline_disk()})
        return b.pod(name, volumes=volumes, **fields)

    def everything(self):
        yield from (*CLASSES, v.csi_driver(MEASURED), v.csi_driver(publishes=False))
        for name in self.node_names:
            yield self.node(name)
            if self.chance(0.85):
                yield self.csi_node(name)
        yield from (self.capacity(f"capacity-{index}") for index in range(8))
        yield from (self.attachment(f"attachment-{index}") for index in range(25))
        yield from (self.static_volume(f"static-{index}") for index in range(50))
        for name in self.claim_names:
            yield from self.claim(name)

    def _bound(self, name):
        fields = self._placement() if self.chance(0.6) else {}
        if self.chance(0.3):
            key = self.random.choice([b.ZONE, BETA_ZONE, REGION])
            fields["metadata"] = {"labels": {key: self.random.choice(["z1", "z2__z3", "r", "z1____z2"])}}
        if "on" not in fields and self.chance(0.15):
            fields |= {"csi": None, "awsElasticBlockStore": {"volumeID": f"vol-{self.random.randrange(6)}"}}
        modes = ["ReadWriteOncePod" if self.chance(0.15) and "csi" not in fields else "ReadWriteOnce"]
        return v.bound(name, modes=modes, **fields)[: 2 if self.chance(0.96) else 1]

    def _placement(self):
        node, zone = self.random.choice(self.node_names), self.random.choice(ZONES)
        by_name = v.within(b.expression(b.ZONE, "Exists"), fields=[b.expression("metadata.name", "In", node)])
        elsewhere = v.within(b.expression(b.ZONE, "NotIn", zone), b.expression(REGION, "Exists"))
        options = [{"on": node}] * 8 + [{"zone": zone}] * 3
        return self.random.choice([*options, {"nodeAffinity": by_name}, {"nodeAffinity": elsewhere}])

    def _traits(self):
        modes = self.random.choice([["ReadWriteOnce"]] * 5 + [["ReadWriteOnce", "ReadOnlyMany"]])
        traits = {"accessModes": modes, "volumeMode": "Block" if self.chance(0.1) else "Filesystem"}
        return traits | ({"volumeAttributesClassName": "gold"} if self.chance(0.04) else {})

    def _inline_disk(self):
        number, shared = self.random.randrange(3), {"readOnly": self.chance(0.5)}
        monitors = self.random.sample(["127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"], 2 - number % 2)
        target = {"targetPortal": "127.0.0.1:3260", "iqn": f"iqn.2001-04.com.example:{number}", "lun": 0}
        return self.random.choice(
            [
                {"awsElasticBlockStore": {"volumeID": f"vol-{number}", **shared}},
                {"gcePersistentDisk": {"pdName": f"pd-{number}", **shared}},
                {"iscsi": target | shared},
                {"rbd": {"monitors": monitors, "image": "image", **shared}},
            ]
        )

    def _size(self, most):
        return f"{self.random.randint(1, most)}Gi"
