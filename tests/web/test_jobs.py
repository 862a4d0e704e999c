import threading

from support.faults import until
from support.work import fail, finish, linger, refuse

from riskglass.web.jobs import Job, JobResult


def test_a_job_reports_its_stages_and_how_it_ended(capfd):
    jobs = [Job(work) for work in (finish, refuse, fail)]
    done, refused, failed = (job.wait() for job in jobs)
    assert (done, jobs[0].stages) == (JobResult("done", "All done."), {"Counting": (2, 2)})
    assert refused == JobResult("refused", "Line 3 is not a number.")
    assert (failed.state, failed.message.split()[0]) == ("failed", "KeyError")
    assert "Hildegard" not in failed.message + "".join(capfd.readouterr())


def test_a_killed_job_is_interrupted():
    job = Job(linger)
    threading.Thread(target=lambda: until(lambda: job.stages) and job.kill()).start()
    assert job.wait() == JobResult("interrupted")
