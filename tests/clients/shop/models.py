"""A field of every kind that maps to a type of bennu's."""

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower, Now


class Label(models.Model):
    name = models.SlugField(unique=True)


class Customer(models.Model):
    email = models.EmailField(db_index=True, db_comment="Where receipts go")
    token = models.UUIDField(default=uuid.uuid4)
    profile = models.JSONField(default=dict)
    born = models.DateField(null=True)
    wakes = models.TimeField(null=True)
    patience = models.DurationField(null=True)
    portrait = models.BinaryField(null=True)
    rating = models.FloatField(default=0)
    is_active = models.BooleanField(default=True)
    labels = models.ManyToManyField(Label)

    class Meta:
        constraints = (models.UniqueConstraint(Lower("email"), name="one_email"),)


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    quantity = models.PositiveSmallIntegerField(default=1)
    price = models.DecimalField(max_digits=12, decimal_places=2)
    total = models.GeneratedField(
        expression=models.F("quantity") * models.F("price"),
        output_field=models.DecimalField(max_digits=14, decimal_places=2),
        db_persist=True,
    )
    sizes = ArrayField(models.IntegerField(), default=list)
    note = models.CharField(max_length=20, null=True)
    placed = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = (models.Index(fields=["customer", "-placed"], include=["price"], name="recent"),)
