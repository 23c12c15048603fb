from typing import Any

import django
from answering import answer
from django.conf import settings
from django.db import connection, models
from django.db.models import Exists, F, FilteredRelation, OuterRef, Q  # noqa: F401
from django.db.models.functions import Coalesce  # noqa: F401

database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
settings.configure(DATABASES={"default": database}, INSTALLED_APPS=[__name__], USE_TZ=False)
django.setup()


class Located(models.Model):
    city = models.CharField(max_length=20)

    class Meta:
        abstract = True


class Customer(Located):
    pass


class Courier(Located):
    pass


class Parcel(Located):
    customer = models.ForeignKey(Customer, models.CASCADE, null=True)
    courier = models.ForeignKey(Courier, models.CASCADE, null=True)


def store(*tables: list[dict[str, object]]) -> None:
    for model, table in zip((Customer, Courier, Parcel), tables, strict=True):
        with connection.schema_editor() as editor:
            editor.create_model(model)
        model.objects.bulk_create(model(**row) for row in table)


def parcels(**conditions: Q) -> Any:
    """With an alias of the customer for each condition."""
    queryset = Parcel.objects.all()
    for alias, condition in conditions.items():
        queryset = queryset.annotate(**{alias: FilteredRelation("customer", condition=condition)})
    return queryset


def rows(queryset: Any, *columns: str) -> list[list[object]]:
    return sorted(map(list, queryset.values_list("id", *columns)))


def copies(queryset: Any, first: str, second: str) -> list[object]:
    narrow = queryset.filter(**{f"{first}__isnull": False})
    narrower = narrow.all().filter(**{f"{second}__isnull": False})
    return [rows(each, f"{first}__id", f"{second}__id") for each in (narrower, narrow, queryset, narrower.all())]


answer(globals())
