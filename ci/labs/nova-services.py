"""Nova's API, conductor, scheduler and compute service in one process, which needs no message broker.

Glance and Neutron are doubles: one image, and no networks.
"""

import nova.monkey_patch  # noqa: F401, I001

import json
import sys
from collections.abc import Callable
from typing import Any

import eventlet
import eventlet.wsgi
from nova import config, context, objects, service
from nova.db import migration
from oslo_config import cfg
from oslo_log import log

IMAGE = {
    "id": "11111111-1111-4111-8111-111111111111",
    "name": "synthetic",
    "status": "active",
    "size": 1,
    "min_ram": 0,
    "min_disk": 0,
    "disk_format": "raw",
    "container_format": "bare",
    "visibility": "public",
}
NOTHING = [
    "ports",
    "networks",
    "extensions",
    "security_groups",
    "floatingips",
    "images",
]


def doubles(request: dict[str, Any], respond: Callable[..., Any]) -> list[bytes]:
    path = request["PATH_INFO"]
    if "/schemas/" in path:
        answer: dict[str, Any] = {
            "name": "image",
            "properties": {key: {} for key in IMAGE},
        }
    elif "/images" in path:
        answer = IMAGE
    else:
        answer = {key: [] for key in NOTHING}
    respond("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]


def make_databases() -> None:
    admin = context.get_admin_context()
    migration.db_sync(database="api")
    if objects.CellMappingList.get_all(admin):
        return
    cells = {
        objects.CellMapping.CELL0_UUID: "cell0",
        "22222222-2222-4222-8222-222222222222": "",
    }
    for uuid, name in cells.items():
        database = cfg.CONF.database.connection.replace("nova.db", f"nova{name}.db")
        cell = objects.CellMapping(
            admin,
            uuid=uuid,
            name=name,
            transport_url="fake://",
            database_connection=database,
        )
        cell.create()
        with context.target_cell(admin, cell) as within:
            migration.db_sync(context=within)


def main() -> None:
    port = int(sys.argv.pop())
    config.parse_args(sys.argv)
    log.setup(cfg.CONF, "nova")
    objects.register_all()
    make_databases()
    eventlet.spawn(eventlet.wsgi.server, eventlet.listen(("127.0.0.1", port)), doubles)
    for topic in ["conductor", "scheduler", "compute"]:
        service.Service.create(binary=f"nova-{topic}", topic=topic).start()
    objects.host_mapping.discover_hosts(context.get_admin_context())
    api = service.WSGIService("osapi_compute")
    api.start()
    api.wait()


main()
