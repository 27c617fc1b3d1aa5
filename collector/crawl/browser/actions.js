// What we look at and do in a running page. It lives in a world of our own, out of reach of the page's scripts.
timerEvent => {
    const REACTION_MS = 250, LONGEST_TIMER_MS = 3000, SHORT_TEXT = 600;
    const SPINNERS = "[aria-busy=true], [role=progressbar]:not([aria-valuenow]), progress:not([value]),"
        + "[class*=spinner i], [class*=skeleton i]";
    const LOADING = /^(loading|please wait|wird geladen|chargement|cargando|caricamento|carregando)(.{0,20}(\.{3}|…))?$/im;
    const LOAD_MORE = new RegExp("^(load (\\d+ )?(more|older|next)|(mehr|weitere \\S+|meer) laden|charger plus|cargar más"
        + "|carica altr|carregar mais|загрузить ещ|加载更多|さらに読み込)", "i");
    const SHOW_MORE = new RegExp("^((show|see|view) (\\d+ )?(more|older)|more( \\w+s)?$|(mehr|weitere \\S+) anzeigen|toon meer"
        + "|(voir|afficher) plus|(ver|mostrar) (más|mais)|mostra (altr|di più)|показать ещ|查看更多|もっと見る|더 ?보기)", "i");
    const FORM = "form, [form], label, input:not([type=button]), select, textarea";
    const DIALOG = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true]";
    const ASIDE = "nav, aside, [role=navigation], [aria-haspopup], body > header, body > footer";
    const SLIDES = ":is([class*=carousel i], [class*=slider i], [class*=swiper i], [class*=ticker i]):not(html, body)";
    const PAGER = ":is([class*=paginat i], [class*=pager i], [aria-label*=paginat i]):not(html, body)";
    const NOTICE_NAME = /consent|cookie|gdpr|onetrust|didomi|captcha|challenge|turnstile|paywall|(?<![a-z])(log|sign)[-_ ]?(in|up|on)(?![a-z])/i;
    const NOTICE_WORDS = /\bcookies\b|consent|captcha|not a robot|(are|['’]re) (a )?human|\b(log|sign) ?(in|up) (to|with)\b/i;
    const ASSENT = /^(i )?(accept|agree|allow|reject|decline|got it|ok\b|verify|(log|sign) ?(in|up|on)\b|register|subscribe)|akzeptier|zustimm|anmelden|accepter|connexion|acept|accett|aceit/i;

    const all = selector => [...document.querySelectorAll(selector)];
    const isShown = element => element.checkVisibility({opacityProperty: true, visibilityProperty: true})
        && element.getBoundingClientRect().height > 0;
    const shownText = () => document.body?.innerText.trim() ?? "";
    const label = element => (element.innerText || element.value || element.ariaLabel || "").trim();
    const around = element => element && element !== document.body ? [element, ...around(element.parentElement)] : [];
    // Observers are told together, after a frame is drawn. So once ours is, the page's know what is on screen.
    const noticed = until => new Promise(done => {
        const observer = new IntersectionObserver(() => { observer.disconnect(); setTimeout(done, 0, true); });
        observer.observe(document.documentElement);
        setTimeout(done, until - performance.now(), false);
    });

    // A timer that the page sets as it reacts to us may be about to bring something.
    let actedAt = -Infinity, dueAt = 0;
    addEventListener(timerEvent, ({detail: delay}) => {
        const now = performance.now();
        if (now - actedAt < REACTION_MS && delay <= LONGEST_TIMER_MS) dueAt = Math.max(dueAt, now + delay);
    });

    // Some lists drop their items as they show others, and rewrite the address bar.
    const seen = new Set(), lists = [];  // the passages that were new at one look, and stood in like places
    let address;
    const textsIn = root => {
        const found = [], walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
        while (walker.nextNode())
            if (!/^(script|style)$/.test(walker.currentNode.parentNode.localName) && walker.currentNode.data.trim())
                found.push(walker.currentNode);
        return found;
    };
    const remember = () => {
        address ??= location.href;
        const places = new Map();
        for (const text of textsIn(document)) {
            const passage = text.data.trim(), holder = text.parentElement;
            if (seen.has(passage) || holder.closest(`${ASIDE}, ${DIALOG}, ${SLIDES}, ${PAGER}, time`)) continue;
            seen.add(passage);
            const place = around(holder).map(each => each.localName).join();
            if (!places.has(place)) places.set(place, []);
            places.get(place).push(passage);
        }
        lists.push(...places.values());
    };
    // A clock or a counter loses one passage at a time, and a list several, however long the rest of the page.
    const hasDroppedText = () => {
        const kept = new Set(textsIn(document).map(text => text.data.trim())), whole = [...kept].join(" ");
        return lists.some(passages => {
            const lost = passages.filter(passage => !kept.has(passage) && !(passage.length > 40 && whole.includes(passage)));
            return lost.length >= 10 || lost.filter(passage => /\p{L}{2}/u.test(passage)).length >= 3 || lost.join("").length > 200;
        });
    };
    // An editor or a long table may draw only the rows in view, and leave room for the others.
    const drawsOnlyInView = pane => {
        if (pane.clientHeight < 60 || pane.scrollHeight < 2 * pane.clientHeight) return false;
        if (getComputedStyle(pane).overflowY === "visible" || pane.closest(`${ASIDE}, ${DIALOG}, ${SLIDES}`)) return false;
        const texts = textsIn(pane), range = document.createRange();
        const boxes = [...texts, ...pane.querySelectorAll("img, svg, canvas, video, iframe")]
            .map(node => (range.selectNode(node), range.getBoundingClientRect())).filter(box => box.height);
        const drawn = boxes.reduce((most, box) => Math.max(most, box.bottom), -Infinity)
            - boxes.reduce((least, box) => Math.min(least, box.top), Infinity);
        return texts.length >= 3 && drawn > pane.clientHeight / 2 && drawn < pane.scrollHeight / 2 && isShown(pane);
    };

    // What scrolls: the page, and the largest pane in it, where an app may keep its list.
    const starts = new Map();
    const panes = () => {
        const area = element => element.clientWidth * element.clientHeight;
        // A page may switch its scroll bar off while it shows a notice.
        const scrolls = element => (element.clientHeight > 0.9 * innerHeight ? /auto|scroll|hidden/ : /auto|scroll/)
            .test(getComputedStyle(element).overflowY);
        const inner = all("body, body *").filter(element => element.scrollHeight > element.clientHeight + 1
            && element.clientHeight >= 200 && scrolls(element)
            && !element.closest(`nav, aside, pre, textarea, select, ${DIALOG}`));
        return [inner.sort((a, b) => area(b) - area(a))[0], document.scrollingElement].filter(Boolean);
    };
    const move = (pane, screens) => {
        const from = pane.scrollTop;
        pane.scrollBy({top: screens * Math.min(pane.clientHeight, innerHeight), behavior: "instant"});
        if (pane.scrollTop !== from && !starts.has(pane)) starts.set(pane, from);
        return Math.abs(pane.scrollTop - from) >= 1;
    };

    const isInNotice = control => {
        const outer = around(control), own = label(control);
        const names = outer.flatMap(element => ["id", "class", "aria-label"].map(name => element.getAttribute(name)));
        const beside = outer.find(element => element.innerText?.length > own.length + 20);
        const isAsked = element => NOTICE_WORDS.test(element.innerText) || element.querySelector("[type=password]");
        return Boolean(control.closest(DIALOG)) || ASSENT.test(own) || NOTICE_WORDS.test(own)
            || NOTICE_NAME.test(names.join(" ")) || (beside?.innerText.length < SHORT_TEXT && isAsked(beside))
            || outer.some(element => getComputedStyle(element).position === "fixed" && isAsked(element));
    };
    const isLive = control => isShown(control)
        && !control.closest(":disabled, [aria-disabled=true], button[aria-expanded=true], details[open] > summary");
    // A page may build its control anew each time, so it is known by its place and its words.
    const keyOf = control => around(control).map(each => [...each.parentNode.children].indexOf(each)) + label(control);
    const spent = new Set();
    const declared = selectors => selectors.flatMap(selector => all(selector).map(control => ({selector, control})))
        .filter(({control}) => control instanceof HTMLElement && isLive(control) && !control.closest(FORM));
    const nextOf = selectors => declared(selectors).find(({control}) => !spent.has(keyOf(control)) && !isInNotice(control));

    // Not even by way of the script behind a control. The policy stays in force once its element has gone.
    const forbidForms = () => {
        addEventListener("submit", event => { event.preventDefault(); event.stopImmediatePropagation(); }, true);
        const policy = {httpEquiv: "Content-Security-Policy", content: "form-action 'none'"};
        document.head.appendChild(Object.assign(document.createElement("meta"), policy)).remove();
    };

    // An icon is known by the name that it has for a screen reader or a style sheet.
    const namesOf = control => {
        const shown = control.textContent.trim() || control.value || "";
        if (/\p{L}/u.test(shown) && !/^[a-z]+(_[a-z]+)+$/.test(shown)) return [shown];
        return [control, ...control.querySelectorAll("*")]
            .flatMap(each => ["aria-label", "title", "alt", "id"].map(name => each.getAttribute(name)).concat(...each.classList))
            .filter(Boolean).map(name => name.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[-_]+/g, " ").replace(/^(btn|js) /, ""))
            .filter(name => !/^more\b/i.test(name) || name.length === 4);
    };
    // Or it has no name, and stands alone under a list.
    const endsList = control => {
        if (/[\p{L}\d]/u.test(control.textContent + (control.ariaLabel ?? "") + control.title + (control.value ?? ""))) return false;
        const outer = around(control).findLast(each => each === control || (each.children.length === 1 && !each.innerText?.match(/\p{L}/u)));
        const before = outer.previousElementSibling, rows = [...before?.querySelector(":scope > tbody")?.children ?? before?.children ?? []];
        return rows.length >= 5 && rows.every(row => row.localName === rows[0].localName && row.innerText?.trim())
            && !before.matches("pre, code") && getComputedStyle(outer).position === "static"
            && outer.getBoundingClientRect().top >= before.getBoundingClientRect().bottom - 1;
    };
    const offersMore = control => {
        const href = control.getAttribute("href"), leadsAway = href && !/^(#(?![/!].)|javascript:)/i.test(href);
        const names = namesOf(control).filter(name => name.length <= 50), says = pattern => names.some(name => pattern.test(name));
        const turnsPage = !leadsAway && says(/^\W*next( page)?\W*$/i) && control.closest(PAGER) && !control.closest(".disabled");
        const unfoldsList = !leadsAway && (says(SHOW_MORE) || (control.matches("button, [role=button]") && endsList(control)));
        if (!(says(LOAD_MORE) || unfoldsList || turnsPage)) return false;
        const unfolds = document.getElementById(control.getAttribute("aria-controls"));
        if (control.hasAttribute("aria-expanded") && unfolds?.textContent.trim()) return false;  // we have it already
        const isAside = control.closest(turnsPage ? `aside, ${SLIDES}` : ASIDE);
        return !isAside && isLive(control) && !spent.has(keyOf(control)) && !isInNotice(control);
    };
    const selectorOf = control => {
        const isPlain = name => /^[a-z][\w-]{0,40}$/i.test(name);
        const own = element => isPlain(element.id) ? `#${element.id}`
            : element.localName + [...element.classList].filter(isPlain).slice(0, 3).map(name => `.${name}`).join("");
        const tried = [own(control), `${own(control.parentElement)} > ${own(control)}`];
        return tried.find(selector => all(selector).every(offersMore)) ?? null;
    };

    let last;
    return {
        glance(wanted) {
            const text = shownText();
            return [
                document.readyState === "complete", document.all.length, text.length,
                document.scrollingElement?.scrollHeight ?? 0, LOADING.test(text) || all(SPINNERS).some(isShown), performance.now() < dueAt,
                wanted !== null && !document.querySelector(wanted),
            ];
        },

        // It leaves no screen until the page has seen it, however busy the machine. Gives how many.
        async scroll(most, milliseconds) {
            const until = performance.now() + milliseconds, found = panes();
            const step = async screens => {
                if (!await noticed(until)) return false;
                actedAt = Infinity;  // it cannot react until it has noticed
                return found.some(pane => move(pane, screens));
            };
            let screens = 0;
            remember();
            while (screens < most && performance.now() < until && await step(1)) screens++;
            if (!screens) {  // a page that has grown too little to scroll on waits to be told again
                if (await step(-1)) await step(1);
                else found.forEach(pane => (pane === document.scrollingElement ? document : pane)
                    .dispatchEvent(new Event("scroll", {bubbles: true})));
            }
            await noticed(until);
            actedAt = performance.now();
            return screens;
        },

        // Gives the selector of the control that it pressed, if any is left that may bring more.
        press(selectors) {
            const size = shownText().length + document.all.length;
            let next = null;
            if (last && size <= last.size) {
                // It folded away what it had shown, so it is pressed a last time.
                if (size < last.size && !spent.has(last.key))
                    next = declared(selectors).find(({control}) => keyOf(control) === last.key && !isInNotice(control));
                spent.add(last.key);
            }
            next ??= nextOf(selectors);
            if (next && last === undefined) forbidForms();
            if (!next) {
                last &&= null;
                return null;
            }
            last = {key: keyOf(next.control), size};
            remember();
            actedAt = performance.now();
            next.control.click();
            return next.selector;
        },

        address: () => address ?? location.href,

        // The addresses of the frames that are part of the page's content, and that we may not look into.
        foreignFrames: () => all("iframe[src], frame[src]")
            .filter(frame => !frame.contentDocument && frame.offsetWidth >= 200 && frame.offsetHeight >= 100 && isShown(frame)
                && !frame.closest(ASIDE) && !isInNotice(frame) && !around(frame).some(each => getComputedStyle(each).position === "fixed"))
            .map(frame => frame.getAttribute("src")),

        // The last look. It leaves the page as it was first seen, for its picture.
        finish(selectors) {
            const goesOn = panes().some(pane => move(pane, 1));
            starts.forEach((top, pane) => pane.scrollTo({top, behavior: "instant"}));
            const control = all("button, a, [role=button], input[type=button], input[type=submit], [class*=more i], [id*=more i]")
                .findLast(each => !each.querySelector("a, button") && offersMore(each));
            return [
                goesOn, hasDroppedText(), all("body *").some(drawsOnlyInView), Boolean(nextOf(selectors)),
                control ? (control.closest(FORM) ? "in-form" : "undeclared") : null, control ? selectorOf(control) : null,
            ];
        },
    };
}
