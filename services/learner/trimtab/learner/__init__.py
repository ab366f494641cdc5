"""The learner: a Faust app that windows scores, detects drift, and calls learners when due."""

from trimtab.settings import extras

extras.require("server")
