// One small request keeps the tray of jobs, and the page itself, up to date.
(() => {
  const BUSY_MS = 400;
  const IDLE_MS = 2000;
  const GLANCE_MS = 15_000;
  const details = () => document.querySelector("#tray details");
  let revision, shown, summary, offline;
  let following = null; // A job whose sweep opens by itself, unless the visitor has gone on to something else.
  let timer, foldTimer;

  // It opens under the pointer that started the sweep, so it may have to wait for that to leave.
  function fold() {
    if (details().matches(":hover, :focus-within")) foldTimer = setTimeout(fold, IDLE_MS);
    else details().open = false;
  }

  function show({ jobs, tray }) {
    const text = JSON.stringify(jobs);
    if (text !== shown) dash_clientside.set_props("tray", { children: tray.children, hidden: !jobs.length });
    shown = text;
    if (tray.summary !== summary) {
      // The tray folds itself away once it has only good news, which needs no more than a glance.
      clearTimeout(foldTimer);
      if (tray.active.length || tray.troubled) details().open ||= !summary || !tray.active.length;
      else foldTimer = setTimeout(fold, GLANCE_MS);
      summary = tray.summary;
    }
    const followed = jobs.find((job) => job.id === following?.id && job.link && (following.early || !tray.active.includes(job.id)));
    if (followed) forestlab.go(followed.link);
  }

  async function pulse() {
    let pause = IDLE_MS;
    try {
      const answer = await (await fetch("/api/pulse")).json();
      if (answer.error) throw new RangeError(answer.error);
      show(answer);
      const force = offline;
      if (offline) dash_clientside.set_props("offline", { is_open: (offline = false) });
      if ((force || answer.revision !== revision) && forestlab.refresh({ force })) revision = answer.revision;
      if (answer.tray.active.length) pause = BUSY_MS;
    } catch (error) {
      const silent = "The server does not answer. This page carries on once forestlab serve runs again.";
      offline = true;
      dash_clientside.set_props("offline", { children: error instanceof RangeError ? error.message : silent, is_open: true });
    }
    clearTimeout(timer);
    if (!document.hidden) timer = setTimeout(pulse, pause);
  }

  forestlab.startJob = async (address, request, { open }) => {
    const job = { early: open === "once begun" };
    if (open) following = job;
    job.id = (await forestlab.send(address, request)).id;
    details().open = true;
    await pulse();
  };

  Object.assign(forestlab.actions, {
    job: (request) => forestlab.startJob("/api/jobs", request, { open: request.order === "demo" && "once ended" }),
    async dropJob(path) {
      await forestlab.send(`/api/jobs/${path}`);
      await pulse();
    },
  });

  for (const type of ["pagevisit", "input"]) addEventListener(type, () => (following = null));
  document.addEventListener("visibilitychange", () => document.hidden || !timer || pulse());
  forestlab.pulse = pulse;
})();
