"""A request to erase what one unit or tenant has left behind."""

from msgspec import Struct

from trimtab.schemas.fields import SHARED, Id, Name, Tenant, Time


class Erasure(Struct, frozen=True, kw_only=True):
    """A request to erase the runs that began by `at`: a unit's, a tenant's, or those of both."""

    id: Id
    agent: Name
    unit: Id | None = None
    tenant: Tenant = SHARED
    at: Time
