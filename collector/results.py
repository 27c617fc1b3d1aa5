"""The types that `Collection` and `Queries` take and return, gathered for the interfaces.

It imports every subsystem, so it loads slowly.
"""

from collector.audit.report import AuditReport, Verdict
from collector.audit.trace import Trace
from collector.compare.pages import Comparison
from collector.crawl.checking import Checked, Forecast
from collector.crawl.left_out import LeftOutLinks
from collector.crawl.survey.findings import Survey
from collector.dataset.export import ExportReport
from collector.dataset.review.verdicts import Judgement
from collector.dataset.review.votes import Correction, Place
from collector.dataset.withdraw import HeldContent, Withdrawal
from collector.dataset.withdraw_person import PersonWithdrawal
from collector.extract.changes import Change
from collector.extract.estimate import Estimate
from collector.extract.health.report import AlarmReport
from collector.extract.learning.results import LearningReport, LearningUse, TemplateFit
from collector.extract.summary import ExtractionSummary, FieldFill, ModelUse
from collector.jobs.overview import Overview
from collector.jobs.report import Report
from collector.labels.reports import ClassifyReport
from collector.labels.review.score import Score
from collector.ledger.events import NO_RECORDS, Caller, JobSource
from collector.ledger.records import PICTURE, Evidence, Mention, Provenance, Record, Status
from collector.ledger.sureness import SurePages
from collector.llm.calls import LoggedCall
from collector.options.selection import RecordQuery
from collector.page.blocks import Block, Metadatum, Page
from collector.policy.declared import Policy
from collector.workspace.agent_account import Account, Obstacle
from collector.workspace.archived_pages import ArchivedPages
from collector.workspace.counted import Counted, CountedUrls
from collector.workspace.gaps import Gap
from collector.workspace.importing import ImportSummary
from collector.workspace.job_status import CrawlSummary, ExtractionState, JobStatus
from collector.workspace.jobs import Job
from collector.workspace.log import LogPage, LogRow
from collector.workspace.search import FoundRecords
from collector.workspace.tokens import OPERATOR, NamedToken, Right
