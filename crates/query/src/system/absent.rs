//! The tables for kinds of object that bennu has none of. Clients join them all the same.

use super::declare::empty_relations;

empty_relations! {
    pg_amop 2602 (oid oid, amopfamily oid, amoplefttype oid, amoprighttype oid, amopstrategy int2,
        amoppurpose char, amopopr oid, amopmethod oid, amopsortfamily oid);
    pg_amproc 2603 (oid oid, amprocfamily oid, amproclefttype oid, amprocrighttype oid,
        amprocnum int2, amproc regproc);
    pg_cast 2605 (oid oid, castsource oid, casttarget oid, castfunc oid, castcontext char,
        castmethod char);
    pg_conversion 2607 (oid oid, conname name, connamespace oid, conowner oid, conforencoding int4,
        contoencoding int4, conproc regproc, condefault bool);
    pg_default_acl 826 (oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char,
        defaclacl _aclitem);
    pg_enum 3501 (oid oid, enumtypid oid, enumsortorder float4, enumlabel name);
    pg_event_trigger 3466 (oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid,
        evtenabled char, evttags _text);
    pg_inherits 2611 (inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool);
    pg_language 2612 (oid oid, lanname name, lanowner oid, lanispl bool, lanpltrusted bool,
        lanplcallfoid oid, laninline oid, lanvalidator oid, lanacl _aclitem);
    pg_largeobject 2613 (loid oid, pageno int4, data bytea);
    pg_largeobject_metadata 2995 (oid oid, lomowner oid, lomacl _aclitem);
    pg_operator 2617 (oid oid, oprname name, oprnamespace oid, oprowner oid, oprkind char,
        oprcanmerge bool, oprcanhash bool, oprleft oid, oprright oid, oprresult oid, oprcom oid,
        oprnegate oid, oprcode regproc, oprrest regproc, oprjoin regproc);
    pg_opfamily 2753 (oid oid, opfmethod oid, opfname name, opfnamespace oid, opfowner oid);
    pg_parameter_acl 6243 (oid oid, parname text, paracl _aclitem);
    pg_partitioned_table 3350 (partrelid oid, partstrat char, partnatts int2, partdefid oid,
        partattrs int2vector, partclass oidvector, partcollation oidvector, partexprs pg_node_tree);
    pg_policy 3256 (oid oid, polname name, polrelid oid, polcmd char, polpermissive bool,
        polroles _oid, polqual pg_node_tree, polwithcheck pg_node_tree);
    pg_proc 1255 (oid oid, proname name, pronamespace oid, proowner oid, prolang oid,
        procost float4, prorows float4, provariadic oid, prosupport regproc, prokind char,
        prosecdef bool, proleakproof bool, proisstrict bool, proretset bool, provolatile char,
        proparallel char, pronargs int2, pronargdefaults int2, prorettype oid,
        proargtypes oidvector, proallargtypes _oid, proargmodes _char, proargnames _text,
        proargdefaults pg_node_tree, protrftypes _oid, prosrc text, probin text,
        prosqlbody pg_node_tree, proconfig _text, proacl _aclitem);
    pg_publication 6104 (oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool,
        pubupdate bool, pubdelete bool, pubtruncate bool, pubviaroot bool, pubgencols char);
    pg_publication_namespace 6237 (oid oid, pnpubid oid, pnnspid oid);
    pg_publication_rel 6106 (oid oid, prpubid oid, prrelid oid, prqual pg_node_tree,
        prattrs int2vector);
    pg_range 3541 (rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid,
        rngcanonical regproc, rngsubdiff regproc);
    pg_seclabel 3596 (objoid oid, classoid oid, objsubid int4, provider text, label text);
    pg_shdepend 1214 (dbid oid, classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid,
        deptype char);
    pg_shseclabel 3592 (objoid oid, classoid oid, provider text, label text);
    pg_statistic_ext 3381 (oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid,
        stxkeys int2vector, stxstattarget int2, stxkind _char, stxexprs pg_node_tree);
    pg_subscription 6100 (oid oid, subdbid oid, subskiplsn text, subname name, subowner oid,
        subenabled bool, subbinary bool, substream char, subtwophasestate char,
        subdisableonerr bool, subpasswordrequired bool, subrunasowner bool, subfailover bool,
        subconninfo text, subslotname name, subsynccommit text, subpublications _text,
        suborigin text);
    pg_subscription_rel 6102 (srsubid oid, srrelid oid, srsubstate char, srsublsn text);
    pg_transform 3576 (oid oid, trftype oid, trflang oid, trffromsql regproc, trftosql regproc);
    pg_trigger 2620 (oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2,
        tgenabled char, tgisinternal bool, tgconstrrelid oid, tgconstrindid oid, tgconstraint oid,
        tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2vector, tgargs bytea,
        tgqual pg_node_tree, tgoldtable name, tgnewtable name);
    pg_ts_config 3602 (oid oid, cfgname name, cfgnamespace oid, cfgowner oid, cfgparser oid);
    pg_ts_dict 3600 (oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid,
        dictinitoption text);
    pg_ts_parser 3601 (oid oid, prsname name, prsnamespace oid, prsstart regproc, prstoken regproc,
        prsend regproc, prsheadline regproc, prslextype regproc);
    pg_ts_template 3764 (oid oid, tmplname name, tmplnamespace oid, tmplinit regproc,
        tmpllexize regproc);
    pg_user_mapping 1418 (oid oid, umuser oid, umserver oid, umoptions _text);
}
